"""The filter on a development board, behind its serial port."""
