"""Keeping the user's secrets out of trees and prompts."""
