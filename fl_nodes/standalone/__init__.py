"""Trainers that bring their own data, model and evaluation."""
