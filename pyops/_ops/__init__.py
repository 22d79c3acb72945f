"""One file per operator, and the path from its arguments to a native call."""
