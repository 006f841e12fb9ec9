"""Reading, checking and making data sets. Every layout becomes one table of samples, `strides.Strides`."""
