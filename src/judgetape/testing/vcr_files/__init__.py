"""Cassettes to and from vcrpy's YAML files."""
