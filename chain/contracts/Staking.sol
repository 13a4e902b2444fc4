// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity 0.8.39;

import {AccessControl} from "@openzeppelin/contracts/access/AccessControl.sol";
import {IERC20} from "@openzeppelin/contracts/token/ERC20/IERC20.sol";
import {IERC20Permit} from "@openzeppelin/contracts/token/ERC20/extensions/IERC20Permit.sol";
import {SafeERC20} from "@openzeppelin/contracts/token/ERC20/utils/SafeERC20.sol";
import {Nonces} from "@openzeppelin/contracts/utils/Nonces.sol";
import {EIP712} from "@openzeppelin/contracts/utils/cryptography/EIP712.sol";
import {SignatureChecker} from "@openzeppelin/contracts/utils/cryptography/SignatureChecker.sol";
import {Math} from "@openzeppelin/contracts/utils/math/Math.sol";
import {SafeCast} from "@openzeppelin/contracts/utils/math/SafeCast.sol";

import {ProjectRegistry} from "./ProjectRegistry.sol";

/// Miners' collateral, bonded per subscription.
/// The intents' types and domain are Necter's. Necter publishes no events or parameter lists, so those are Quorate's.
/// Every change to a subscription emits an event, so replaying the events rebuilds `subscriptions`.
contract Staking is AccessControl, EIP712, Nonces {
    using SafeERC20 for IERC20;

    /// Open from its first bond until its withdrawal; all zero otherwise.
    struct Subscription {
        address owner;
        /// Zero unless unbonding.
        uint64 releaseAt;
        bool jailed;
        address payout;
        uint64 pendingSlashes;
        bytes32 projectId;
        uint256 collateral;
    }

    /// Kept once settled, so that an evidence hash is used only once.
    struct Slash {
        bytes32 subscriptionId;
        uint256 amount;
        uint64 executableAt;
        bool pending;
    }

    /// The owner's signature over an intent, whose nonce is `nonces(owner)`.
    struct Authorization {
        address owner;
        uint256 deadline;
        bytes signature;
    }

    /// An EIP-2612 permit for the amount bonded.
    struct Permit {
        uint256 deadline;
        uint8 v;
        bytes32 r;
        bytes32 s;
    }

    bytes32 public constant SLASHER_ROLE = keccak256("SLASHER_ROLE");
    bytes32 public constant ARBITER_ROLE = keccak256("ARBITER_ROLE");
    uint256 public constant UNBONDING_SECS = 1 days;

    uint256 private constant WHOLE_BP = 10_000;
    bytes32 private constant BOND = keccak256(
        "Bond(address owner,bytes32 projectId,bytes32 nodeKey,uint256 amount,uint256 nonce,uint256 deadline)"
    );
    bytes32 private constant SET_PAYOUT =
        keccak256("SetPayout(address owner,bytes32 subscriptionId,address payout,uint256 nonce,uint256 deadline)");
    bytes32 private constant UNBOND =
        keccak256("Unbond(address owner,bytes32 subscriptionId,uint256 nonce,uint256 deadline)");
    bytes32 private constant WITHDRAW =
        keccak256("Withdraw(address owner,bytes32 subscriptionId,uint256 nonce,uint256 deadline)");

    IERC20 public immutable token;
    ProjectRegistry public immutable registry;
    address public immutable treasury;

    /// The number of the events below so far; `seq` counts them from 0, so a replay can prove itself complete.
    uint64 public eventCount;
    mapping(bytes32 subscriptionId => Subscription) public subscriptions;
    mapping(bytes32 evidenceHash => Slash) public slashes;

    event Bonded(
        uint64 seq,
        bytes32 indexed subscriptionId,
        bytes32 indexed projectId,
        address indexed owner,
        bytes32 nodeKey,
        uint256 amount,
        uint256 collateral
    );
    event PayoutSet(uint64 seq, bytes32 indexed subscriptionId, address payout);
    event UnbondStarted(uint64 seq, bytes32 indexed subscriptionId, uint64 releaseAt);
    event Withdrawn(uint64 seq, bytes32 indexed subscriptionId, uint256 amount);
    event SlashProposed(
        uint64 seq, bytes32 indexed subscriptionId, bytes32 indexed evidenceHash, uint256 amount, uint64 executableAt
    );
    event SlashCancelled(uint64 seq, bytes32 indexed subscriptionId, bytes32 indexed evidenceHash);
    event Slashed(
        uint64 seq,
        bytes32 indexed subscriptionId,
        bytes32 indexed evidenceHash,
        uint256 amount,
        uint256 collateral,
        bool jailed
    );
    event Unjailed(uint64 seq, bytes32 indexed subscriptionId);

    error ExpiredIntent();
    error InvalidSignature();
    error ZeroAddress();
    error ZeroAmount();
    error BelowMinimum();
    error UnknownSubscription();
    error NotOwner();
    error Unbonding();
    error NotReleased();
    error SlashPending();
    error InvalidShare();
    error EvidenceUsed();
    error NoPendingSlash();
    error DisputeWindowOpen();

    /// `admin` starts with both roles, and may hand them on.
    constructor(IERC20 token_, ProjectRegistry registry_, address treasury_, address admin)
        EIP712("Necter Staking", "1")
    {
        require(treasury_ != address(0) && admin != address(0), ZeroAddress());
        token = token_;
        registry = registry_;
        treasury = treasury_;
        _grantRole(DEFAULT_ADMIN_ROLE, admin);
        _grantRole(SLASHER_ROLE, admin);
        _grantRole(ARBITER_ROLE, admin);
    }

    function bond(bytes32 projectId, bytes32 nodeKey, uint256 amount) external {
        _bond(msg.sender, projectId, nodeKey, amount);
    }

    function setPayout(bytes32 subscriptionId, address payout) external {
        _setPayout(msg.sender, subscriptionId, payout);
    }

    function unbond(bytes32 subscriptionId) external {
        _unbond(msg.sender, subscriptionId);
    }

    function withdraw(bytes32 subscriptionId) external {
        _withdraw(msg.sender, subscriptionId);
    }

    function bondBySig(
        bytes32 projectId,
        bytes32 nodeKey,
        uint256 amount,
        Authorization calldata by,
        Permit calldata permit
    ) external {
        _authorize(BOND, abi.encode(projectId, nodeKey, amount), by);
        _tryPermit(by.owner, amount, permit);
        _bond(by.owner, projectId, nodeKey, amount);
    }

    function setPayoutBySig(bytes32 subscriptionId, address payout, Authorization calldata by) external {
        _authorize(SET_PAYOUT, abi.encode(subscriptionId, payout), by);
        _setPayout(by.owner, subscriptionId, payout);
    }

    function unbondBySig(bytes32 subscriptionId, Authorization calldata by) external {
        _authorize(UNBOND, abi.encode(subscriptionId), by);
        _unbond(by.owner, subscriptionId);
    }

    function withdrawBySig(bytes32 subscriptionId, Authorization calldata by) external {
        _authorize(WITHDRAW, abi.encode(subscriptionId), by);
        _withdraw(by.owner, subscriptionId);
    }

    /// The amount is `shareBp` of the bond as it is now, rounded down, so a later top-up does not raise it.
    function proposeSlash(bytes32 subscriptionId, bytes32 evidenceHash, uint16 shareBp)
        external
        onlyRole(SLASHER_ROLE)
    {
        Subscription storage subscription = _open(subscriptionId);
        require(shareBp != 0 && shareBp <= WHOLE_BP, InvalidShare());
        require(slashes[evidenceHash].executableAt == 0, EvidenceUsed());
        (, uint32 disputeWindowSecs) = registry.termsOf(subscription.projectId);
        uint256 amount = Math.mulDiv(subscription.collateral, shareBp, WHOLE_BP);
        uint64 executableAt = SafeCast.toUint64(block.timestamp + disputeWindowSecs);
        slashes[evidenceHash] = Slash(subscriptionId, amount, executableAt, true);
        subscription.pendingSlashes++;
        emit SlashProposed(eventCount++, subscriptionId, evidenceHash, amount, executableAt);
    }

    function cancelSlash(bytes32 evidenceHash) external onlyRole(ARBITER_ROLE) {
        emit SlashCancelled(eventCount++, _settle(evidenceHash).subscriptionId, evidenceHash);
    }

    /// Open to anyone, so that an absent slasher cannot block a withdrawal for ever.
    function executeSlash(bytes32 evidenceHash) external {
        Slash storage slash = _settle(evidenceHash);
        require(block.timestamp >= slash.executableAt, DisputeWindowOpen());
        Subscription storage subscription = subscriptions[slash.subscriptionId];
        // Another slash may have taken part of the bond since this one was proposed.
        uint256 amount = Math.min(slash.amount, subscription.collateral);
        subscription.collateral -= amount;
        if (!_meetsMinimum(subscription)) subscription.jailed = true;
        emit Slashed(
            eventCount++, slash.subscriptionId, evidenceHash, amount, subscription.collateral, subscription.jailed
        );
        token.safeTransfer(treasury, amount);
    }

    /// Every intent is its owner, then its own `fields`, then a nonce and a deadline.
    function _authorize(bytes32 typeHash, bytes memory fields, Authorization calldata by) private {
        require(block.timestamp <= by.deadline, ExpiredIntent());
        bytes memory intent =
            bytes.concat(abi.encode(typeHash, by.owner), fields, abi.encode(_useNonce(by.owner), by.deadline));
        bytes32 digest = _hashTypedDataV4(keccak256(intent));
        require(SignatureChecker.isValidSignatureNow(by.owner, digest, by.signature), InvalidSignature());
    }

    /// Anyone who sees a permit can spend it first. The allowance then exists already, so a failure here is no reason
    /// to stop; without an allowance the transfer fails.
    function _tryPermit(address owner, uint256 amount, Permit calldata permit) private {
        try IERC20Permit(address(token)).permit(
            owner, address(this), amount, permit.deadline, permit.v, permit.r, permit.s
        ) {} catch {}
    }

    function _bond(address owner, bytes32 projectId, bytes32 nodeKey, uint256 amount) private {
        bytes32 subscriptionId = keccak256(abi.encode(projectId, owner, nodeKey));
        Subscription storage subscription = subscriptions[subscriptionId];
        require(amount != 0, ZeroAmount());
        require(subscription.releaseAt == 0, Unbonding());
        subscription.collateral += amount;
        if (subscription.owner == address(0)) {
            subscription.owner = owner;
            subscription.payout = owner;
            subscription.projectId = projectId;
            require(_meetsMinimum(subscription), BelowMinimum());
        }
        emit Bonded(eventCount++, subscriptionId, projectId, owner, nodeKey, amount, subscription.collateral);
        if (subscription.jailed && _meetsMinimum(subscription)) {
            subscription.jailed = false;
            emit Unjailed(eventCount++, subscriptionId);
        }
        token.safeTransferFrom(owner, address(this), amount);
    }

    function _setPayout(address owner, bytes32 subscriptionId, address payout) private {
        require(payout != address(0), ZeroAddress());
        _owned(owner, subscriptionId).payout = payout;
        emit PayoutSet(eventCount++, subscriptionId, payout);
    }

    function _unbond(address owner, bytes32 subscriptionId) private {
        Subscription storage subscription = _owned(owner, subscriptionId);
        require(subscription.releaseAt == 0, Unbonding());
        subscription.releaseAt = SafeCast.toUint64(block.timestamp + UNBONDING_SECS);
        emit UnbondStarted(eventCount++, subscriptionId, subscription.releaseAt);
    }

    function _withdraw(address owner, bytes32 subscriptionId) private {
        Subscription storage subscription = _owned(owner, subscriptionId);
        require(subscription.releaseAt != 0 && block.timestamp >= subscription.releaseAt, NotReleased());
        require(subscription.pendingSlashes == 0, SlashPending());
        uint256 amount = subscription.collateral;
        delete subscriptions[subscriptionId];
        emit Withdrawn(eventCount++, subscriptionId, amount);
        token.safeTransfer(owner, amount);
    }

    function _settle(bytes32 evidenceHash) private returns (Slash storage slash) {
        slash = slashes[evidenceHash];
        require(slash.pending, NoPendingSlash());
        slash.pending = false;
        subscriptions[slash.subscriptionId].pendingSlashes--;
    }

    function _open(bytes32 subscriptionId) private view returns (Subscription storage subscription) {
        subscription = subscriptions[subscriptionId];
        require(subscription.owner != address(0), UnknownSubscription());
    }

    function _owned(address owner, bytes32 subscriptionId) private view returns (Subscription storage subscription) {
        subscription = _open(subscriptionId);
        require(subscription.owner == owner, NotOwner());
    }

    function _meetsMinimum(Subscription storage subscription) private view returns (bool) {
        (uint256 minCollateral,) = registry.termsOf(subscription.projectId);
        return subscription.collateral >= minCollateral;
    }
}
