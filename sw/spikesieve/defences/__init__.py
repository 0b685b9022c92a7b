"""Defences that hold against an attacker who knows them."""
