"""An equation as text, markup, source code or a callable."""
