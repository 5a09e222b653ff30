"""Views of a model that go beyond a single inference."""
