"""What the learners share: rows in memory and on Dask, codes, the splitter and families."""
