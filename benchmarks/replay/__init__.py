"""Real commits, and cheats made from them, through `graphcycle run`. See docs/replay.md."""
