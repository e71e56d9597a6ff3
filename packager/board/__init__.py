"""Jobs on a connected board, real or emulated: reaching it, flashing a model, and using one without flashing it."""
