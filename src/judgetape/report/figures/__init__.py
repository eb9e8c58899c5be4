"""Tables and protocols as matplotlib figures."""
