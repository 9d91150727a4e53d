"""The default search: add the rule that the model most needs, then refit all the weights."""
