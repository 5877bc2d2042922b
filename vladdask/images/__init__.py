"""Listing a source, reading its labels and decoding its images."""
