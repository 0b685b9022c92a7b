"""The filter as Amaranth gateware."""
