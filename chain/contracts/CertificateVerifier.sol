// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity 0.8.39;

import {MerkleProof} from "@openzeppelin/contracts/utils/cryptography/MerkleProof.sol";

import {Bls} from "./Bls.sol";

struct Claim {
    uint8 kind;
    uint64 at;
    bytes32 subject;
    bytes32 digest;
}

struct Certificate {
    bytes32 networkId;
    bytes32 validatorsHash;
    Claim claim;
    bytes32[] proof;
    uint32[] signers;
    uint256[8] signature;
}

/// Checks the certificates of one network, by the rules of the `proto` crate. It has no owner.
/// A set's hash is computed here from its keys. Proofs of possession are no part of that hash and are not checked:
/// whoever trusts the first set's hash has checked them, and each set does so before it certifies the next.
contract CertificateVerifier {
    struct Member {
        uint256[4] blsKey;
        bytes32 ed25519Key;
    }

    struct ValidatorSet {
        /// A contract whose code is the keys, which is far cheaper to read than storage.
        address keys;
        uint32 size;
        uint64 activeFrom;
        /// The successor's `activeFrom`; zero until one is known.
        uint64 retiredAt;
    }

    /// As many keys as fit in 24,576 bytes of code.
    uint256 public constant MAX_MEMBERS = 191;
    uint8 private constant KIND_VALIDATORS = 5;
    uint8 private constant LAST_KIND = 6;

    bytes32 public immutable networkId;
    uint64 public latestSetId;
    bytes32 public latestSetHash;
    mapping(bytes32 validatorsHash => ValidatorSet) public sets;
    mapping(bytes32 validatorsHash => mapping(bytes32 root => bool)) public isRemembered;

    event SetAdded(uint64 indexed setId, bytes32 indexed validatorsHash, uint64 activeFrom);

    error SetSize();
    error NotAscending(uint256 index);
    error KeysNotStored();
    error NotTheHandover();
    error OtherNetwork();
    error UnknownSet();
    error UnknownKind();
    error BeforeSet();
    error AfterSet();
    error SignerOrder();
    error NoQuorum();
    error UnknownSigner();
    error BadSignature();
    error UnknownRoot();

    /// `members` ascend by compressed BLS key.
    constructor(bytes32 network, uint64 setId, uint64 activeFrom, Member[] memory members) {
        networkId = network;
        _add(setId, activeFrom, members);
    }

    /// Reverts unless the certificate holds. It always checks the signature, even of a remembered root.
    function verify(Certificate calldata certificate) public view returns (bytes32 root) {
        require(certificate.networkId == networkId, OtherNetwork());
        ValidatorSet storage set = _setFor(certificate.validatorsHash, certificate.claim);
        _requireQuorum(certificate.signers, set.size);
        root = _root(certificate.claim, certificate.proof);
        bytes32 message = keccak256(abi.encodePacked("quorate-attest-v1", networkId, certificate.validatorsHash, root));
        require(Bls.verify(Bls.sum(set.keys, certificate.signers), message, certificate.signature), BadSignature());
    }

    /// Verifies the certificate, and lets `verifyRemembered` accept every claim under its root.
    function remember(Certificate calldata certificate) external {
        isRemembered[certificate.validatorsHash][verify(certificate)] = true;
    }

    /// Reverts unless the claim is under a remembered root, and that root's set may sign it.
    function verifyRemembered(bytes32 validatorsHash, Claim calldata claim, bytes32[] calldata proof) external view {
        _setFor(validatorsHash, claim);
        require(isRemembered[validatorsHash][_root(claim, proof)], UnknownRoot());
    }

    /// Adds the next set, given the latest set's certificate for it.
    function handOver(Certificate calldata certificate, uint64 activeFrom, Member[] calldata members) external {
        verify(certificate);
        Claim calldata claim = certificate.claim;
        // An id is skipped when the registry has announced a set that is not valid.
        uint64 setId = uint64(uint256(claim.subject));
        require(
            certificate.validatorsHash == latestSetHash && claim.kind == KIND_VALIDATORS && setId > latestSetId
                && uint256(claim.subject) == setId && uint256(claim.at) + 1 == activeFrom,
            NotTheHandover()
        );
        sets[latestSetHash].retiredAt = activeFrom;
        _add(setId, activeFrom, members);
        require(latestSetHash == claim.digest, NotTheHandover());
    }

    function _add(uint64 setId, uint64 activeFrom, Member[] memory members) private {
        require(members.length != 0 && members.length <= MAX_MEMBERS, SetSize());
        uint256[4][] memory keys = new uint256[4][](members.length);
        bytes memory listed = new bytes(80 * members.length);
        (uint128 lastHigh, uint256 lastLow) = (0, 0);
        for (uint256 i = 0; i < members.length; i++) {
            keys[i] = members[i].blsKey;
            (uint128 high, uint256 low) = Bls.compress(keys[i]);
            require(high > lastHigh || (high == lastHigh && low > lastLow), NotAscending(i));
            (lastHigh, lastLow) = (high, low);
            bytes memory entry = abi.encodePacked(high, low, members[i].ed25519Key);
            assembly ("memory-safe") {
                mcopy(add(add(listed, 32), mul(i, 80)), add(entry, 32), 80)
            }
        }
        latestSetId = setId;
        latestSetHash = keccak256(abi.encodePacked("quorate-validators-v1", setId, activeFrom, listed));
        sets[latestSetHash] = ValidatorSet(_store(abi.encodePacked(keys)), uint32(members.length), activeFrom, 0);
        emit SetAdded(setId, latestSetHash, activeFrom);
    }

    /// Deploys `data` as code, behind a STOP so that it can never run.
    function _store(bytes memory data) private returns (address table) {
        // PUSH2 size, DUP1, PUSH1 10, PUSH0, CODECOPY, PUSH0, RETURN; then the STOP.
        bytes memory creation = abi.encodePacked(hex"61", uint16(data.length + 1), hex"80600a5f395ff3_00", data);
        assembly ("memory-safe") {
            table := create(0, add(creation, 32), mload(creation))
        }
        require(table != address(0), KeysNotStored());
    }

    function _setFor(bytes32 validatorsHash, Claim calldata claim) private view returns (ValidatorSet storage set) {
        set = sets[validatorsHash];
        require(set.size != 0, UnknownSet());
        require(claim.kind != 0 && claim.kind <= LAST_KIND, UnknownKind());
        require(claim.at >= set.activeFrom, BeforeSet());
        require(set.retiredAt == 0 || claim.at < set.retiredAt, AfterSet());
    }

    function _requireQuorum(uint32[] calldata signers, uint256 size) private pure {
        uint256 lowestNext = 0;
        for (uint256 i = 0; i < signers.length; i++) {
            uint256 signer = signers[i];
            require(signer >= lowestNext, SignerOrder());
            unchecked {
                lowestNext = signer + 1;
            }
        }
        require(signers.length > 2 * size / 3, NoQuorum());
        require(lowestNext <= size, UnknownSigner());
    }

    function _root(Claim calldata claim, bytes32[] calldata proof) private pure returns (bytes32) {
        return MerkleProof.processProofCalldata(proof, keccak256(bytes.concat(keccak256(abi.encode(claim)))));
    }
}
