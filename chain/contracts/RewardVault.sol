// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity 0.8.39;

import {IERC20} from "@openzeppelin/contracts/token/ERC20/IERC20.sol";
import {SafeERC20} from "@openzeppelin/contracts/token/ERC20/utils/SafeERC20.sol";
import {MerkleProof} from "@openzeppelin/contracts/utils/cryptography/MerkleProof.sol";
import {Math} from "@openzeppelin/contracts/utils/math/Math.sol";

import {Certificate, CertificateVerifier, Claim} from "./CertificateVerifier.sol";
import {RewardReceipt} from "./RewardReceipt.sol";

/// One project's rewards. It is funded by plain transfers, and pays only what the validators have certified.
contract RewardVault {
    using SafeERC20 for IERC20;

    struct Terms {
        CertificateVerifier verifier;
        uint32 epochSecs;
        bytes32 projectId;
        IERC20 token;
        address developer;
        address treasury;
        address arbiter;
    }

    enum Status {
        Unsettled,
        Settled,
        Vetoed
    }

    struct Settlement {
        Status status;
        /// Whether the developer and the treasury have been paid.
        bool released;
        uint64 blockNumber;
        uint64 claimableAt;
        bytes32 root;
        /// What miners have yet to claim.
        uint256 unclaimed;
        uint256 developer;
        uint256 treasury;
    }

    uint256 public constant CHALLENGE_SECS = 3600;
    uint8 private constant KIND_REWARDS = 3;

    /// Never changed, yet not immutable: every vault then has the same code, by which a validator knows one.
    Terms public terms;
    uint256 public reserved;
    mapping(uint64 epoch => Settlement) public settlements;
    mapping(uint64 epoch => mapping(address miner => bool)) public isClaimed;

    event Settled(uint64 indexed epoch, bytes32 receiptHash, bytes32 root, uint256 gross, uint64 claimableAt);
    event Vetoed(uint64 indexed epoch);
    event Claimed(uint64 indexed epoch, address indexed miner, uint256 amount);
    event Released(uint64 indexed epoch, uint256 developer, uint256 treasury);

    error InvalidTerms();
    error OtherChain();
    error OtherProject();
    error OtherVault();
    error OtherToken();
    error AlreadySettled();
    error NotTheReceiptsClaim();
    error UnbalancedTotals();
    error Underfunded(uint256 gross, uint256 unreserved);
    error NotArbiter();
    error NotSettled();
    error ChallengeOver();
    error ChallengeRunning();
    error AlreadyPaid();
    error NotInRoot();
    error OverMinersTotal();

    /// A zero `arbiter` means that nobody can veto.
    constructor(Terms memory fixedTerms) {
        require(
            fixedTerms.epochSecs != 0 && fixedTerms.developer != address(0) && fixedTerms.treasury != address(0),
            InvalidTerms()
        );
        terms = fixedTerms;
    }

    /// What further epochs can be paid from.
    function unreserved() public view returns (uint256) {
        return Math.saturatingSub(terms.token.balanceOf(address(this)), reserved);
    }

    /// `receipt` is the canonical JSON that the certificate's digest is the hash of.
    function settle(bytes calldata receipt, Certificate calldata certificate) external {
        RewardReceipt.Fields memory fields = RewardReceipt.read(receipt);
        require(fields.chainId == block.chainid, OtherChain());
        require(fields.projectId == terms.projectId, OtherProject());
        require(fields.vault == address(this), OtherVault());
        require(fields.token == address(terms.token), OtherToken());
        uint64 epoch = uint64(fields.epoch);
        // Before the signature, so that whoever loses a race pays little.
        require(settlements[epoch].status == Status.Unsettled, AlreadySettled());

        Claim calldata certified = certificate.claim;
        // `at` picks the validator set, so a retired set must not be free to name an earlier one.
        require(
            certified.kind == KIND_REWARDS && certified.at == fields.epoch * terms.epochSecs
                && certified.subject == keccak256(abi.encodePacked(fields.projectId, epoch))
                && certified.digest == keccak256(receipt),
            NotTheReceiptsClaim()
        );
        terms.verifier.verify(certificate);
        uint64 claimableAt = _reserve(epoch, fields);
        emit Settled(epoch, certified.digest, fields.merkleRoot, fields.gross, claimableAt);
    }

    /// Final: the epoch is never paid, and cannot be settled again.
    function veto(uint64 epoch) external {
        require(msg.sender == terms.arbiter, NotArbiter());
        Settlement storage settlement = settlements[epoch];
        require(settlement.status == Status.Settled, NotSettled());
        require(block.timestamp < settlement.claimableAt, ChallengeOver());
        settlement.status = Status.Vetoed;
        reserved -= settlement.unclaimed + settlement.developer + settlement.treasury;
        emit Vetoed(epoch);
    }

    /// Pays `miner`, whoever calls.
    function claim(uint64 epoch, address miner, uint256 amount, bytes32[] calldata proof) external {
        Settlement storage settlement = _payable(epoch);
        require(!isClaimed[epoch][miner], AlreadyPaid());
        bytes32 leaf = keccak256(bytes.concat(keccak256(abi.encode(terms.projectId, epoch, miner, amount))));
        require(MerkleProof.verifyCalldata(proof, settlement.root, leaf), NotInRoot());
        // Not even a wrong root can reach another epoch's reserve.
        require(amount <= settlement.unclaimed, OverMinersTotal());
        isClaimed[epoch][miner] = true;
        settlement.unclaimed -= amount;
        emit Claimed(epoch, miner, amount);
        _pay(miner, amount);
    }

    /// Pays the developer and the treasury, whoever calls.
    function release(uint64 epoch) external {
        Settlement storage settlement = _payable(epoch);
        require(!settlement.released, AlreadyPaid());
        settlement.released = true;
        emit Released(epoch, settlement.developer, settlement.treasury);
        _pay(terms.developer, settlement.developer);
        _pay(terms.treasury, settlement.treasury);
    }

    function _reserve(uint64 epoch, RewardReceipt.Fields memory fields) private returns (uint64 claimableAt) {
        require(fields.miner + fields.developer + fields.treasury == fields.gross, UnbalancedTotals());
        uint256 available = unreserved();
        require(fields.gross <= available, Underfunded(fields.gross, available));
        reserved += fields.gross;
        claimableAt = uint64(block.timestamp + CHALLENGE_SECS);
        settlements[epoch] = Settlement({
            status: Status.Settled,
            released: false,
            blockNumber: uint64(block.number),
            claimableAt: claimableAt,
            root: fields.merkleRoot,
            unclaimed: fields.miner,
            developer: fields.developer,
            treasury: fields.treasury
        });
    }

    function _payable(uint64 epoch) private view returns (Settlement storage settlement) {
        settlement = settlements[epoch];
        require(settlement.status == Status.Settled, NotSettled());
        require(block.timestamp >= settlement.claimableAt, ChallengeRunning());
    }

    function _pay(address to, uint256 amount) private {
        if (amount == 0) return;
        reserved -= amount;
        terms.token.safeTransfer(to, amount);
    }
}
