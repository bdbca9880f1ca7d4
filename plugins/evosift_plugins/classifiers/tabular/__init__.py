"""The default's models, which take a table as it is: any scales, categories and gaps."""
