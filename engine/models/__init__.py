"""Loading models: bases from the hub, trained parts from disk, and the arithmetic that suits the device."""
