"""An ESPHome wake word: a JSON manifest, and the .tflite file beside it."""
