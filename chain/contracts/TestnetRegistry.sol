// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity 0.8.39;

import {Ownable} from "@openzeppelin/contracts/access/Ownable.sol";

import {TestnetBonding} from "./TestnetBonding.sol";
import {TestnetInterfold} from "./TestnetInterfold.sol";
import {TestnetRandomness} from "./TestnetRandomness.sol";
import {Candidate, TestnetSortition} from "./TestnetSortition.sol";

/// Stands in for Interfold's ciphernode registry: a seed from a VRF, and one seat for each bond owner.
contract TestnetRegistry is Ownable {
    using TestnetSortition for Candidate[];

    enum State {
        Unknown,
        Open,
        Finalized,
        Released
    }

    struct Committee {
        State state;
        uint32[2] threshold;
        uint64 requestedAt;
        uint64 requestHeight;
        uint64 window;
        uint64 dkgWindow;
        uint64 randomnessDeadline;
        uint64 expelledCount;
        TestnetRandomness provider;
        uint256 requestId;
        uint256 ticketPrice;
        Candidate[] top;
        /// The last ticket to lose its place or to get none, for the drill.
        Candidate loser;
        mapping(address node => bool) submitted;
        mapping(address node => bool) expelled;
    }

    uint8 private constant FORMATION_TIMEOUT = 1;
    uint8 private constant TOO_FEW_MEMBERS = 2;

    TestnetBonding public immutable bonding;
    TestnetInterfold public interfold;
    TestnetRandomness public randomnessProvider;
    bool public randomnessDegraded;
    /// A drill: while set, finalization gives a winner's seat to a losing ticket.
    bool public drillSeatsALoser;
    uint64 private window;
    uint64 private randomnessTimeout;
    uint256 private nodesAdded;
    uint256 private numNodes;
    /// 1 + a node's index, or 0.
    mapping(address node => uint256) private places;
    mapping(uint256 e3Id => Committee) private committees;

    event CiphernodeAdded(address indexed node, uint256 index, uint256 numNodes, uint256 size);
    event CiphernodeRemoved(address indexed node, uint256 index, uint256 numNodes, uint256 size);
    event SortitionSubmissionWindowSet(uint256 sortitionSubmissionWindow);
    event CommitteeBondOwnerCapEnabled(uint256 indexed e3Id);
    event CommitteeRandomnessRequested(
        uint256 indexed e3Id, uint256 indexed requestId, address indexed provider, uint256 randomnessDeadline
    );
    event RandomnessProviderSet(address indexed randomnessProvider);
    event RandomnessRequestTimeoutSet(uint256 randomnessRequestTimeout);
    event RandomnessCircuitBreakerTripped(
        uint256 indexed e3Id, uint256 indexed requestId, address indexed randomnessProvider
    );
    event TicketSubmitted(uint256 indexed e3Id, address indexed node, uint256 ticketId, uint256 score);
    event SortitionCommitteeFinalized(uint256 indexed e3Id, address[] committee, uint256[] scores);
    event CommitteeFormationFailed(uint256 indexed e3Id, uint256 nodesSubmitted, uint256 thresholdRequired);
    event CommitteeActivationChanged(uint256 indexed e3Id, bool active);
    event CommitteeMemberExpelled(uint256 indexed e3Id, address indexed node, bytes32 reason, uint256 activeCountAfter);
    event CommitteeViabilityUpdated(uint256 indexed e3Id, uint256 activeCount, uint256 thresholdM, bool viable);

    error WrongCaller();
    error AlreadySo();
    error NotActiveMember();
    error E3NotFailed();
    error InsufficientCiphernodes();
    error InsufficientBondOwners();
    error CommitteeNotRequested();
    error CommitteeAlreadyFinalized();
    error SortitionSeedUnavailable(uint256 e3Id, uint256 requestId);
    error CommitteeDeadlineReached();
    error NodeAlreadySubmitted();
    error NodeNotEligible();
    error InvalidTicketNumber();
    error SubmissionWindowNotClosed();
    error DKGDeadlinePassed(uint256 e3Id, uint256 deadline);

    constructor(TestnetBonding bonding_, TestnetRandomness provider, uint64 window_, uint64 timeout)
        Ownable(msg.sender)
    {
        bonding = bonding_;
        setTimes(window_, timeout);
        setRandomnessProvider(provider);
    }

    function setInterfold(TestnetInterfold next) external onlyOwner {
        interfold = next;
    }

    function setTimes(uint64 window_, uint64 timeout) public onlyOwner {
        (window, randomnessTimeout) = (window_, timeout);
        emit SortitionSubmissionWindowSet(window_);
        emit RandomnessRequestTimeoutSet(timeout);
    }

    function setRandomnessProvider(TestnetRandomness provider) public onlyOwner {
        (randomnessProvider, randomnessDegraded) = (provider, false);
        emit RandomnessProviderSet(address(provider));
    }

    function setDrillSeatsALoser(bool on) external onlyOwner {
        drillSeatsALoser = on;
    }

    function addCiphernode(address node) external {
        require(msg.sender == address(bonding), WrongCaller());
        require(!isEnabled(node), AlreadySo());
        places[node] = ++nodesAdded;
        emit CiphernodeAdded(node, nodesAdded - 1, ++numNodes, nodesAdded);
    }

    function removeCiphernode(address node) external {
        require(msg.sender == address(bonding), WrongCaller());
        require(isEnabled(node), AlreadySo());
        emit CiphernodeRemoved(node, places[node] - 1, --numNodes, nodesAdded);
        delete places[node];
    }

    function requestCommittee(uint256 e3Id, uint32[2] calldata threshold, uint256 dkgWindow) external {
        require(msg.sender == address(interfold), WrongCaller());
        (, uint256 active) = bonding.eligibilityAt(address(0), block.timestamp - 1);
        require(active >= threshold[1], InsufficientCiphernodes());
        require(bonding.ticketPrice() != 0, InvalidTicketNumber());
        require(bonding.committeeOwnerCapacity(block.timestamp - 1) >= threshold[1], InsufficientBondOwners());

        Committee storage c = committees[e3Id];
        (c.state, c.threshold, c.ticketPrice) = (State.Open, threshold, bonding.ticketPrice());
        (c.requestedAt, c.requestHeight) = (uint64(block.timestamp), uint64(block.number));
        (c.window, c.dkgWindow) = (window, uint64(dkgWindow));
        c.randomnessDeadline = uint64(block.timestamp) + randomnessTimeout;
        (c.provider, c.requestId) = (randomnessProvider, randomnessProvider.requestRandomness(e3Id));
        emit CommitteeBondOwnerCapEnabled(e3Id);
        emit CommitteeRandomnessRequested(e3Id, c.requestId, address(c.provider), c.randomnessDeadline);
    }

    function submitTicket(uint256 e3Id, uint256 ticketNumber) external {
        Committee storage c = _open(e3Id);
        (bool ready, uint256 seed) = sortitionSeed(e3Id);
        require(ready, SortitionSeedUnavailable(e3Id, c.requestId));
        require(block.timestamp <= getCommitteeDeadline(e3Id), CommitteeDeadlineReached());
        require(!c.submitted[msg.sender], NodeAlreadySubmitted());
        address bondOwner = _checkTicket(c, ticketNumber);

        c.submitted[msg.sender] = true;
        uint256 score = uint256(keccak256(abi.encodePacked(msg.sender, ticketNumber, e3Id, seed)));
        _offer(e3Id, Candidate(msg.sender, bondOwner, score));
        emit TicketSubmitted(e3Id, msg.sender, ticketNumber, score);
    }

    function finalizeCommittee(uint256 e3Id) external returns (bool) {
        Committee storage c = _open(e3Id);
        uint256 deadline = getCommitteeDeadline(e3Id);
        require(block.timestamp > deadline, SubmissionWindowNotClosed());
        (bool ready,) = sortitionSeed(e3Id);
        if (!ready || c.top.length < c.threshold[1]) {
            emit CommitteeFormationFailed(e3Id, c.top.length, c.threshold[1]);
            interfold.onCommitteeFailed(e3Id, ready ? TOO_FEW_MEMBERS : FORMATION_TIMEOUT);
            releaseCommittee(e3Id);
            return false;
        }
        require(block.timestamp <= deadline + c.dkgWindow, DKGDeadlinePassed(e3Id, deadline + c.dkgWindow));

        if (drillSeatsALoser && c.loser.node != address(0)) c.top[0] = c.loser;
        c.top.sortByAddress();
        c.state = State.Finalized;
        interfold.onCommitteeFinalized(e3Id);
        (address[] memory nodes, uint256[] memory scores) = getActiveCommitteeNodes(e3Id);
        emit SortitionCommitteeFinalized(e3Id, nodes, scores);
        emit CommitteeActivationChanged(e3Id, true);
        return true;
    }

    /// Closes the committee of a request that failed before it was finalized.
    function releaseCommittee(uint256 e3Id) public {
        Committee storage c = _open(e3Id);
        require(interfold.getE3Stage(e3Id) == TestnetInterfold.Stage.Failed, E3NotFailed());
        c.state = State.Released;
        (bool ready,) = sortitionSeed(e3Id);
        if (!ready && block.timestamp > c.randomnessDeadline && c.provider == randomnessProvider) {
            randomnessDegraded = true;
            emit RandomnessCircuitBreakerTripped(e3Id, c.requestId, address(c.provider));
        }
        for (uint256 i = 0; i < c.top.length; i++) {
            bonding.setObligation(e3Id, c.top[i].node, false);
        }
        emit CommitteeActivationChanged(e3Id, false);
    }

    function expel(uint256 e3Id, address node, bytes32 reason) external onlyOwner {
        require(isActiveMember(e3Id, node), NotActiveMember());
        Committee storage c = committees[e3Id];
        c.expelled[node] = true;
        uint256 active = c.top.length - ++c.expelledCount;
        emit CommitteeMemberExpelled(e3Id, node, reason, active);
        emit CommitteeViabilityUpdated(e3Id, active, c.threshold[0], active >= c.threshold[0]);
        if (active < c.threshold[0] && interfold.getE3Stage(e3Id) < TestnetInterfold.Stage.Complete) {
            interfold.onCommitteeFailed(e3Id, TOO_FEW_MEMBERS);
        }
    }

    function isEnabled(address node) public view returns (bool) {
        return places[node] != 0;
    }

    function sortitionSeed(uint256 e3Id) public view returns (bool ready, uint256 seed) {
        Committee storage c = committees[e3Id];
        (uint256 fulfilledAt, uint256 word) = _usableResponse(c);
        if (fulfilledAt == 0) return (false, 0);
        return (true, uint256(keccak256(abi.encode(word, block.chainid, address(this), e3Id, c.requestId))));
    }

    function getCommitteeDeadline(uint256 e3Id) public view returns (uint256) {
        Committee storage c = committees[e3Id];
        require(c.state != State.Unknown, CommitteeNotRequested());
        (uint256 fulfilledAt,) = _usableResponse(c);
        return fulfilledAt == 0 ? c.randomnessDeadline : fulfilledAt + c.window;
    }

    function getSortitionRequest(uint256 e3Id)
        external
        view
        returns (uint32[2] memory threshold, uint256 requestBlock, uint256 committeeDeadline, uint256 ticketPrice)
    {
        Committee storage c = committees[e3Id];
        return (c.threshold, c.requestedAt, getCommitteeDeadline(e3Id), c.ticketPrice);
    }

    /// Empty unless the committee is finalized.
    function getActiveCommitteeNodes(uint256 e3Id)
        public
        view
        returns (address[] memory nodes, uint256[] memory scores)
    {
        Committee storage c = committees[e3Id];
        uint256 count = c.state == State.Finalized ? c.top.length - c.expelledCount : 0;
        (nodes, scores) = (new address[](count), new uint256[](count));
        for (uint256 party = c.top.length; count > 0; party--) {
            Candidate storage member = c.top[party - 1];
            if (c.expelled[member.node]) continue;
            count--;
            (nodes[count], scores[count]) = (member.node, member.score);
        }
    }

    function isActiveMember(uint256 e3Id, address node) public view returns (bool) {
        Committee storage c = committees[e3Id];
        return c.state == State.Finalized && c.top.indexOf(node) < c.top.length && !c.expelled[node];
    }

    function _open(uint256 e3Id) private view returns (Committee storage c) {
        c = committees[e3Id];
        require(c.state != State.Unknown, CommitteeNotRequested());
        require(c.state == State.Open, CommitteeAlreadyFinalized());
    }

    /// `fulfilledAt` is 0 if there is none.
    function _usableResponse(Committee storage c) private view returns (uint256 fulfilledAt, uint256 word) {
        if (c.state == State.Unknown) return (0, 0);
        uint256 height;
        (, word, fulfilledAt, height) = c.provider.getRandomness(c.requestId);
        if (height <= c.requestHeight || fulfilledAt > c.randomnessDeadline) return (0, 0);
    }

    function _checkTicket(Committee storage c, uint256 ticketNumber) private view returns (address bondOwner) {
        uint256 snapshot = c.requestedAt - 1;
        bool activeNow = isEnabled(msg.sender) && bonding.isActive(msg.sender);
        require(activeNow && bonding.isEligibleAt(msg.sender, snapshot), NodeNotEligible());
        require(ticketNumber != 0, InvalidTicketNumber());
        uint256 tickets = bonding.getPastVotes(msg.sender, snapshot) / c.ticketPrice;
        require(tickets != 0, NodeNotEligible());
        require(ticketNumber <= tickets, InvalidTicketNumber());
        bondOwner = bonding.bondOwnerAt(msg.sender, snapshot);
        require(bondOwner != address(0), NodeNotEligible());
    }

    function _offer(uint256 e3Id, Candidate memory entrant) private {
        Committee storage c = committees[e3Id];
        Candidate memory loser = c.top.offer(entrant, c.threshold[1]);
        if (loser.node != address(0)) c.loser = loser;
        if (loser.node == entrant.node) return;
        bonding.setObligation(e3Id, entrant.node, true);
        if (loser.node != address(0)) bonding.setObligation(e3Id, loser.node, false);
    }
}
