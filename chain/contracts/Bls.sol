// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity 0.8.39;

/// Ethereum's BLS signatures on the EIP-2537 precompiles. Points are in the precompiles' form: a field element takes
/// two words, a key in G1 four, and a signature in G2 eight.
library Bls {
    address private constant MODEXP = address(0x05);
    address private constant G1_ADD = address(0x0b);
    address private constant G1_MSM = address(0x0c);
    address private constant G2_ADD = address(0x0d);
    address private constant PAIRING = address(0x0f);
    address private constant MAP_TO_G2 = address(0x11);

    uint256 private constant P_HIGH = 0x1a0111ea397fe69a4b1ba7b6434bacd7;
    uint256 private constant P_LOW = 0x64774b84f38512bf6730d2a0f6b0f6241eabfffeb153ffffb9feffffffffaaab;
    /// (p - 1) / 2
    uint256 private constant HALF_HIGH = P_HIGH >> 1;
    uint256 private constant HALF_LOW = (1 << 255) | (P_LOW >> 1);

    bytes private constant NEGATED_GENERATOR = hex"00000000000000000000000000000000"
        hex"17f1d3a73197d7942695638c4fa9ac0fc3688c4f9774b905a14e3a3f171bac586c55e83ff97a1aeffb3af00adb22c6bb"
        hex"00000000000000000000000000000000"
        hex"114d1d6855d545a8aa7d76c8cf2e21f267816aef1db507c96655b9d5caac42364e6f38ba0ecb751bad54dcd6b939c2ca";

    /// The signature tag, then its length.
    bytes private constant TAG = "BLS_SIG_BLS12381G2_XMD:SHA-256_SSWU_RO_POP_\x2b";

    /// A point is off its curve or outside its group, or this chain lacks EIP-2537.
    error PrecompileRefused(address precompile);
    error KeyAtInfinity();

    /// The 48 compressed bytes of a key, which is first checked to be in the group. No two keys share them.
    function compress(uint256[4] memory key) internal view returns (uint128 high, uint256 low) {
        require(key[0] | key[1] | key[2] | key[3] != 0, KeyAtInfinity());
        // Unlike addition, multiplication checks the subgroup.
        _run(G1_MSM, abi.encode(key, 1), 128);
        bool yIsLarger = key[2] > HALF_HIGH || (key[2] == HALF_HIGH && key[3] > HALF_LOW);
        return (uint128(key[0]) | (yIsLarger ? 0xa0 << 120 : 0x80 << 120), key[1]);
    }

    /// Adds up keys that lie side by side in the code of `table`, after its first byte.
    function sum(address table, uint32[] calldata indexes) internal view returns (bytes memory total) {
        // The running total, which starts at infinity, and then the next key.
        total = new bytes(256);
        bool added = true;
        for (uint256 i = 0; i < indexes.length; i++) {
            uint256 index = indexes[i];
            assembly ("memory-safe") {
                extcodecopy(table, add(total, 160), add(1, mul(index, 128)), 128)
                added := and(added, staticcall(gas(), 0x0b, add(total, 32), 256, add(total, 32), 128))
            }
        }
        require(added, PrecompileRefused(G1_ADD));
        assembly ("memory-safe") {
            mstore(total, 128)
        }
    }

    /// Reverts for a signature outside the group.
    function verify(bytes memory key, bytes32 message, uint256[8] calldata signature) internal view returns (bool) {
        bytes memory point = abi.encode(signature);
        // Infinity would pass for any message under keys that cancel out.
        if (keccak256(point) == keccak256(new bytes(256))) return false;
        bytes memory pairs = bytes.concat(key, _hashToG2(message), NEGATED_GENERATOR, point);
        return uint256(bytes32(_run(PAIRING, pairs, 32))) == 1;
    }

    /// RFC 9380. The map clears the cofactor of each half, which is the same as clearing that of their sum.
    function _hashToG2(bytes32 message) private view returns (bytes memory) {
        bytes32[8] memory uniform = _expand(message);
        bytes memory first = bytes.concat(_reduce(uniform[0], uniform[1]), _reduce(uniform[2], uniform[3]));
        bytes memory second = bytes.concat(_reduce(uniform[4], uniform[5]), _reduce(uniform[6], uniform[7]));
        return _run(G2_ADD, bytes.concat(_run(MAP_TO_G2, first, 256), _run(MAP_TO_G2, second, 256)), 256);
    }

    /// expand_message_xmd with SHA-256, for 256 bytes.
    function _expand(bytes32 message) private pure returns (bytes32[8] memory uniform) {
        bytes memory tag = TAG;
        bytes32 seed = sha256(abi.encodePacked(uint256(0), uint256(0), message, uint16(256), uint8(0), tag));
        bytes32 last;
        for (uint8 i = 0; i < 8; i++) {
            last = uniform[i] = sha256(abi.encodePacked(seed ^ last, i + 1, tag));
        }
    }

    /// 64 bytes to the power of 1, modulo p.
    function _reduce(bytes32 high, bytes32 low) private view returns (bytes memory) {
        return _run(MODEXP, abi.encode(64, 32, 64, high, low, 1, P_HIGH, P_LOW), 64);
    }

    /// A call to an absent precompile succeeds with no output, so the size is checked.
    function _run(address precompile, bytes memory input, uint256 size) private view returns (bytes memory output) {
        bool ran;
        assembly ("memory-safe") {
            output := mload(0x40)
            mstore(output, size)
            mstore(0x40, add(output, add(size, 32)))
            ran := staticcall(gas(), precompile, add(input, 32), mload(input), add(output, 32), size)
            ran := and(ran, eq(returndatasize(), size))
        }
        require(ran, PrecompileRefused(precompile));
    }
}
