// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity 0.8.39;

/// Reads a reward receipt's canonical JSON. Its keys are sorted, so the chain id comes before the rows and all else
/// after them: the text is read from both ends, and the rows are never touched.
/// Digits are not validated, so the result means something only if the text's hash is certified.
library RewardReceipt {
    struct Fields {
        uint256 chainId;
        bytes32 merkleRoot;
        bytes32 projectId;
        address token;
        uint256 epoch;
        uint256 developer;
        uint256 gross;
        uint256 miner;
        uint256 treasury;
        address vault;
    }

    error MalformedReceipt();

    function read(bytes calldata text) internal pure returns (Fields memory fields) {
        require(bytes12(text) == '{"chain_id":', MalformedReceipt());
        uint256 end = 12;
        while (end < text.length && text[end] != ",") end++;
        (, fields.chainId) = _decimal(text[:end]);

        uint256 word;
        (text, word) = _hex(_drop(text, '"}'), 40);
        fields.vault = address(uint160(word));
        (text,) = _decimal(_drop(text, '},"v":2,"vault_address":"0x'));
        (text, fields.treasury) = _decimal(_drop(text, '","units":'));
        (text, fields.miner) = _decimal(_drop(text, '","treasury":"'));
        (text, fields.gross) = _decimal(_drop(text, '","miner":"'));
        (text, fields.developer) = _decimal(_drop(text, '","gross":"'));
        (text, fields.epoch) = _decimal(_drop(text, ',"totals":{"developer":"'));
        (text, word) = _hex(_drop(text, '","round":'), 40);
        fields.token = address(uint160(word));
        text = _drop(text, '","reward_token":"0x');
        text = _endsWith(text, "per-unit") ? _drop(text, "per-unit") : _drop(text, "epoch-pool");
        (text, word) = _hex(_drop(text, '","reward_model":"'), 64);
        fields.projectId = bytes32(word);
        (text, word) = _hex(_drop(text, '","project_id":"0x'), 64);
        fields.merkleRoot = bytes32(word);
        _drop(text, ',"merkle_root":"0x');
    }

    function _endsWith(bytes calldata text, bytes memory suffix) private pure returns (bool) {
        return text.length >= suffix.length && keccak256(text[text.length - suffix.length:]) == keccak256(suffix);
    }

    function _drop(bytes calldata text, bytes memory suffix) private pure returns (bytes calldata) {
        require(_endsWith(text, suffix), MalformedReceipt());
        return text[:text.length - suffix.length];
    }

    /// Takes the digits that end `text`. A receipt's numbers are below 2^256, so only the unused last `scale` wraps.
    function _decimal(bytes calldata text) private pure returns (bytes calldata rest, uint256 value) {
        rest = text;
        assembly ("memory-safe") {
            for { let scale := 1 } rest.length { scale := mul(scale, 10) } {
                let digit := sub(byte(0, calldataload(add(rest.offset, sub(rest.length, 1)))), 0x30)
                if gt(digit, 9) { break }
                value := add(value, mul(digit, scale))
                rest.length := sub(rest.length, 1)
            }
        }
    }

    /// Takes the last `digits` characters of `text`.
    function _hex(bytes calldata text, uint256 digits) private pure returns (bytes calldata rest, uint256 value) {
        require(text.length >= digits, MalformedReceipt());
        rest = text[:text.length - digits];
        assembly ("memory-safe") {
            let end := add(text.offset, text.length)
            for { let next := sub(end, digits) } lt(next, end) { next := add(next, 1) } {
                let character := byte(0, calldataload(next))
                // Letters have bit 6 set, and their low four bits count from 1.
                value := or(shl(4, value), add(and(character, 0x0f), mul(9, shr(6, character))))
            }
        }
    }
}
