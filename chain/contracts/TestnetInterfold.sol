// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity 0.8.39;

import {Ownable} from "@openzeppelin/contracts/access/Ownable.sol";

import {TestnetRegistry} from "./TestnetRegistry.sol";

/// Stands in for Interfold's main contract: it numbers requests and keeps their stages. It takes no fee, and what an
/// aggregator publishes is not checked.
contract TestnetInterfold is Ownable {
    enum Stage {
        None,
        Requested,
        CommitteeFinalized,
        KeyPublished,
        CiphertextReady,
        Complete,
        Failed
    }

    struct E3 {
        uint256 seed;
        uint8 committeeSize;
        uint256 requestBlock;
        uint256[2] inputWindow;
        bytes32 encryptionSchemeId;
        address e3Program;
        uint8 paramSet;
        bytes customParams;
        address decryptionVerifier;
        address pkVerifier;
        bytes32 committeePublicKey;
        bytes32 ciphertextOutput;
        bytes plaintextOutput;
        address requester;
        bytes32 ciphertextCommitment;
    }

    struct Timeouts {
        uint256 dkgWindow;
        uint256 computeWindow;
        uint256 decryptionWindow;
    }

    uint8 private constant CANCELLED = 9;

    TestnetRegistry public immutable registry;
    uint256 public nextE3Id = uint256(uint160(address(this))) << 96;
    uint256 private dkgWindow;
    mapping(uint8 size => uint32[2]) private thresholds;
    mapping(uint256 e3Id => Stage) public getE3Stage;
    mapping(uint256 e3Id => uint8) public getFailureReason;
    /// The member that moved a request to a stage. Interfold has no such view.
    mapping(uint256 e3Id => mapping(Stage => address)) public publisherOf;

    event E3Requested(uint256 e3Id, E3 e3, bytes32 indexed cryptoConfigId);
    event CommitteeThresholdsUpdated(uint8 indexed size, uint32[2] threshold);
    event TimeoutConfigUpdated(Timeouts config);
    event E3StageChanged(uint256 indexed e3Id, Stage previousStage, Stage newStage);
    event E3Failed(uint256 indexed e3Id, Stage failedAtStage, uint8 reason);

    error OnlyRegistry();
    error UnknownCommitteeSize();
    error WrongStage(Stage stage);
    error NotActiveMember();

    modifier onlyRegistry() {
        require(msg.sender == address(registry), OnlyRegistry());
        _;
    }

    constructor(TestnetRegistry registry_, uint256 dkgWindow_) Ownable(msg.sender) {
        registry = registry_;
        dkgWindow = dkgWindow_;
        emit TimeoutConfigUpdated(Timeouts(dkgWindow_, 0, 0));
        setThresholds(0, [uint32(2), 3]);
        setThresholds(1, [uint32(5), 9]);
        setThresholds(2, [uint32(14), 19]);
    }

    function setThresholds(uint8 size, uint32[2] memory threshold) public onlyOwner {
        thresholds[size] = threshold;
        emit CommitteeThresholdsUpdated(size, threshold);
    }

    function request(uint8 committeeSize) external {
        require(thresholds[committeeSize][1] != 0, UnknownCommitteeSize());
        uint256 e3Id = nextE3Id++;
        registry.requestCommittee(e3Id, thresholds[committeeSize], dkgWindow);
        E3 memory e3;
        (e3.committeeSize, e3.requestBlock, e3.requester) = (committeeSize, block.timestamp, msg.sender);
        emit E3Requested(e3Id, e3, 0);
        _advance(e3Id, Stage.None);
    }

    function cancelE3(uint256 e3Id) external onlyOwner {
        _fail(e3Id, CANCELLED);
    }

    /// A cancelled request stays failed, whatever its registry goes on to do.
    function onCommitteeFinalized(uint256 e3Id) external onlyRegistry {
        if (getE3Stage[e3Id] != Stage.Failed) _advance(e3Id, Stage.Requested);
    }

    function onCommitteeFailed(uint256 e3Id, uint8 reason) external onlyRegistry {
        if (getE3Stage[e3Id] != Stage.Failed) _fail(e3Id, reason);
    }

    function publishPublicKey(uint256 e3Id) external {
        _publish(e3Id, Stage.CommitteeFinalized);
    }

    function publishCiphertext(uint256 e3Id) external {
        _advance(e3Id, Stage.KeyPublished);
    }

    function publishPlaintext(uint256 e3Id) external {
        _publish(e3Id, Stage.CiphertextReady);
    }

    /// Any active member may, since time-outs are each node's own and the chain cannot know whose turn it is.
    function _publish(uint256 e3Id, Stage from) private {
        require(registry.isActiveMember(e3Id, msg.sender), NotActiveMember());
        _advance(e3Id, from);
        publisherOf[e3Id][getE3Stage[e3Id]] = msg.sender;
    }

    function _advance(uint256 e3Id, Stage from) private {
        require(getE3Stage[e3Id] == from, WrongStage(getE3Stage[e3Id]));
        getE3Stage[e3Id] = Stage(uint8(from) + 1);
        emit E3StageChanged(e3Id, from, getE3Stage[e3Id]);
    }

    function _fail(uint256 e3Id, uint8 reason) private {
        Stage stage = getE3Stage[e3Id];
        require(stage != Stage.None && stage < Stage.Complete, WrongStage(stage));
        (getE3Stage[e3Id], getFailureReason[e3Id]) = (Stage.Failed, reason);
        emit E3StageChanged(e3Id, stage, Stage.Failed);
        emit E3Failed(e3Id, stage, reason);
    }
}
