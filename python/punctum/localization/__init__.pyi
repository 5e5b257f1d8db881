from .whole_movie import localize as localize
