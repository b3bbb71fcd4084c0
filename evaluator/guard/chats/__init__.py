"""For front ends that see a whole chat: find its conversation, read its history, end its calls."""
