"""Commands parse, call and print. They import their work late, so that --help is quick."""
