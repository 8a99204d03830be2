"""The roster, the mailbox and handoffs."""
