"""The equations of the language-model study, each begun from a random spline."""
