"""Tools that check that a notebook means what its program means. See docs/testing.md."""
