"""Earlier import paths of functions that now live in other packages. They keep working."""
