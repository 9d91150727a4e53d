"""Classical KEX: test every conjunction against what its own subsets already predict."""
