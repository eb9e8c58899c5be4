"""Variants: one more deciding call over the record that another protocol has already written."""
