"""The book's prose pages, and the code that builds the site."""
