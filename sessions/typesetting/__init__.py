"""Typeset plain text, markup and formulas as images with the box of each word."""
