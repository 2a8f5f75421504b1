"""Captions whole folders into a catalog, in which shots can be searched and corrected."""
