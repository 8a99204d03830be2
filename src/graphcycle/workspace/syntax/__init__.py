"""Source code as syntax trees. The parser and each grammar are imported when first needed."""
