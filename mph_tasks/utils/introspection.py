"""Type checks that need no import of the type."""


def get_class_names(instance: object) -> set[str]:
    """Return the names of the class of `instance` and of its base classes."""
    return {base_class.__name__ for base_class in type(instance).__mro__}
