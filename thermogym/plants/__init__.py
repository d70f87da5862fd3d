"""The plants that come with thermogym. Each registers as a plant from outside would."""
