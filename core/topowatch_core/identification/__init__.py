"""Works out each channel's transformer, phase and feeder from days of voltages."""
