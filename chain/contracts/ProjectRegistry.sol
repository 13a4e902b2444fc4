// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity 0.8.39;

import {Math} from "@openzeppelin/contracts/utils/math/Math.sol";
import {SafeCast} from "@openzeppelin/contracts/utils/math/SafeCast.sol";
import {Checkpoints} from "@openzeppelin/contracts/utils/structs/Checkpoints.sol";

/// Each project's consensus hash by epoch, and the terms that Staking enforces for it.
/// A version takes effect at least an hour after its transaction, so it is settled before that epoch's beacon block.
contract ProjectRegistry {
    using Checkpoints for Checkpoints.Trace208;

    struct Version {
        bytes32 consensusHash;
        bytes32 manifestHash;
        uint256 minCollateral;
        uint32 disputeWindowSecs;
    }

    struct Project {
        address developer;
        uint32 epochSecs;
        /// Version n is at index n - 1.
        Version[] versions;
        /// Of several versions that take effect in one epoch, the last counts.
        Checkpoints.Trace208 versionByEpoch;
    }

    uint256 public constant ACTIVATION_DELAY_SECS = 1 hours;

    /// The number of events so far; `seq` counts them from 0, so a replay can prove itself complete.
    uint64 public eventCount;
    mapping(bytes32 projectId => Project) private projects;

    event VersionPublished(
        uint64 seq,
        bytes32 indexed projectId,
        address indexed developer,
        uint32 epochSecs,
        uint32 version,
        bytes32 consensusHash,
        bytes32 manifestHash,
        uint64 effectiveEpoch
    );

    error InvalidSlug();
    error InvalidEpochLength();
    error InvalidMinCollateral();
    error InvalidDisputeWindow();
    error AlreadyRegistered();
    error UnknownProject();
    error NotDeveloper();
    error NotNextVersion();

    function register(string calldata slug, uint32 epochSecs, Version calldata first)
        external
        returns (bytes32 projectId)
    {
        require(_isSlug(bytes(slug)), InvalidSlug());
        require(epochSecs != 0 && epochSecs % 1 hours == 0 && 1 days % epochSecs == 0, InvalidEpochLength());
        projectId = keccak256(abi.encodePacked("necter-project-v1:", msg.sender, slug));
        Project storage project = projects[projectId];
        require(project.developer == address(0), AlreadyRegistered());
        project.developer = msg.sender;
        project.epochSecs = epochSecs;
        _publish(projectId, project, first);
    }

    /// Naming the `version` keeps a resent transaction from publishing twice.
    function publishVersion(bytes32 projectId, uint32 version, Version calldata next) external {
        Project storage project = _registered(projectId);
        require(msg.sender == project.developer, NotDeveloper());
        require(version == project.versions.length + 1, NotNextVersion());
        _publish(projectId, project, next);
    }

    /// Zero for an epoch before the first version takes effect.
    function consensusHashAt(bytes32 projectId, uint48 epoch) external view returns (bytes32) {
        Project storage project = _registered(projectId);
        uint256 version = project.versionByEpoch.upperLookupRecent(epoch);
        return version == 0 ? bytes32(0) : project.versions[version - 1].consensusHash;
    }

    /// The terms in force. Before its first epoch a project has that epoch's terms, so that miners can bond for it.
    function termsOf(bytes32 projectId) external view returns (uint256 minCollateral, uint32 disputeWindowSecs) {
        Project storage project = _registered(projectId);
        uint48 epoch = SafeCast.toUint48(block.timestamp / project.epochSecs);
        uint256 version = project.versionByEpoch.upperLookupRecent(epoch);
        if (version == 0) version = project.versionByEpoch.at(0)._value;
        Version storage current = project.versions[version - 1];
        return (current.minCollateral, current.disputeWindowSecs);
    }

    function _publish(bytes32 projectId, Project storage project, Version calldata next) private {
        require(next.minCollateral >= 1e18 && next.minCollateral <= 1e24, InvalidMinCollateral());
        require(next.disputeWindowSecs >= 1 hours && next.disputeWindowSecs <= 7 days, InvalidDisputeWindow());
        project.versions.push(next);
        uint32 version = SafeCast.toUint32(project.versions.length);
        uint48 epoch = SafeCast.toUint48(Math.ceilDiv(block.timestamp + ACTIVATION_DELAY_SECS, project.epochSecs));
        project.versionByEpoch.push(epoch, version);
        emit VersionPublished(
            eventCount++,
            projectId,
            msg.sender,
            project.epochSecs,
            version,
            next.consensusHash,
            next.manifestHash,
            epoch
        );
    }

    function _registered(bytes32 projectId) private view returns (Project storage project) {
        project = projects[projectId];
        require(project.developer != address(0), UnknownProject());
    }

    function _isSlug(bytes calldata slug) private pure returns (bool) {
        if (slug.length < 3 || slug.length > 48 || slug[0] == "-" || slug[slug.length - 1] == "-") return false;
        for (uint256 i = 0; i < slug.length; i++) {
            bytes1 char = slug[i];
            if (!(char >= "a" && char <= "z") && !(char >= "0" && char <= "9") && char != "-") return false;
        }
        return true;
    }
}
