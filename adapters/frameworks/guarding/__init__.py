"""A `Guard` in front of each framework's tools. The public name is `guarded`, in the framework's own module."""
