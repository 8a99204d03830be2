"""The board as a folder of Markdown files."""
