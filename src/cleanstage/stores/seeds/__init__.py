"""Reading seeds as people have them, on the host, at the bake."""
