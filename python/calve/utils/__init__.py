"""Small helpers that PyIceberg offers, and that other libraries call."""
