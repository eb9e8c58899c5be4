"""Each result table, specified once. The terminal, the page and the exports render them."""
