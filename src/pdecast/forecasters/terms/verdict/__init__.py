"""Whether the frames identify an equation, and how well they give its coefficients."""
