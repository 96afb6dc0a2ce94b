# Write into the template what was changed by hand, and keep the instance.
extends: resize
steps: {}
