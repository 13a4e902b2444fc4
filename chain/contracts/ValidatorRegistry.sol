// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity 0.8.39;

import {Ownable, Ownable2Step} from "@openzeppelin/contracts/access/Ownable2Step.sol";

/// The validator sets after set 0, which is in the network file.
/// Only a member's shape is checked here: whoever loads a set checks its points and proofs of possession.
contract ValidatorRegistry is Ownable2Step {
    struct Member {
        bytes blsPublicKey;
        bytes proofOfPossession;
        bytes32 ed25519PublicKey;
    }

    struct ValidatorSet {
        uint64 activeFrom;
        Member[] members;
    }

    uint256 public constant NOTICE_SECS = 2 days;

    uint64 public latestSetId;
    mapping(uint64 setId => ValidatorSet) private sets;

    event SetAnnounced(uint64 indexed setId, uint64 activeFrom);

    error NotNextSet();
    error NotMidnight();
    error ShortNotice();
    error NotAfterPreviousSet();
    error EmptySet();
    error MalformedMember(uint256 index);
    error NotAscending(uint256 index);
    error UnknownSet();

    constructor(address announcer) Ownable(announcer) {}

    /// `members` ascend by BLS key. Every epoch length divides a day, so no epoch straddles a UTC midnight.
    function announce(uint64 setId, uint64 activeFrom, Member[] calldata members) external onlyOwner {
        require(setId == latestSetId + 1, NotNextSet());
        require(activeFrom % 1 days == 0, NotMidnight());
        require(activeFrom >= block.timestamp + NOTICE_SECS, ShortNotice());
        require(activeFrom > sets[latestSetId].activeFrom, NotAfterPreviousSet());
        require(members.length != 0, EmptySet());

        ValidatorSet storage set = sets[setId];
        set.activeFrom = activeFrom;
        for (uint256 i = 0; i < members.length; i++) {
            Member calldata member = members[i];
            require(member.blsPublicKey.length == 48 && member.proofOfPossession.length == 96, MalformedMember(i));
            require(i == 0 || _precedes(members[i - 1].blsPublicKey, member.blsPublicKey), NotAscending(i));
            set.members.push(member);
        }
        latestSetId = setId;
        emit SetAnnounced(setId, activeFrom);
    }

    function validatorSet(uint64 setId) external view returns (uint64 activeFrom, Member[] memory members) {
        require(setId != 0 && setId <= latestSetId, UnknownSet());
        return (sets[setId].activeFrom, sets[setId].members);
    }

    function _precedes(bytes calldata a, bytes calldata b) private pure returns (bool) {
        return bytes32(a) == bytes32(b) ? bytes16(a[32:]) < bytes16(b[32:]) : bytes32(a) < bytes32(b);
    }
}
