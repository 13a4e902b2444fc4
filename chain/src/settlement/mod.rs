//! Settles reward receipts on chain.
