// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity 0.8.39;

import {Ownable} from "@openzeppelin/contracts/access/Ownable.sol";
import {Checkpoints} from "@openzeppelin/contracts/utils/structs/Checkpoints.sol";

import {TestnetRegistry} from "./TestnetRegistry.sol";

/// Stands in for Interfold's BondingRegistry and its ticket token. It holds no funds: its owner sets each balance.
contract TestnetBonding is Ownable {
    using Checkpoints for Checkpoints.Trace256;

    struct AdmissionPolicy {
        bool cooldownEnabled;
        bool admissionsPaused;
        uint48 cooldownDuration;
        uint48 pauseTimepoint;
        bool pauseCooldownEnabled;
        uint48 pauseCooldownDuration;
    }

    struct Operator {
        Checkpoints.Trace256 balance;
        Checkpoints.Trace256 bondOwner;
        Checkpoints.Trace256 admissionStart;
        /// The eligibility version under which it became active, or 0.
        Checkpoints.Trace256 activeVersion;
    }

    TestnetRegistry public registry;
    uint256 public ticketPrice;
    uint64 private priceVersion;
    Checkpoints.Trace256 private eligibilityVersion;
    /// 1 + an index into `policies`.
    Checkpoints.Trace256 private policyNumber;
    AdmissionPolicy[] private policies;
    address[] private known;
    mapping(address operator => Operator) private operators;

    event TicketBalanceUpdated(address indexed operator, int256 delta, uint256 newBalance, bytes32 indexed reason);
    event OperatorActivationChanged(address indexed operator, bool active);
    event EligibilityConfigurationVersionUpdated(uint256 indexed version);
    event BondingAssetConfigUpdated(
        address indexed ticketToken,
        address indexed ciphernodeBondToken,
        uint256 ticketPrice,
        uint256 requiredCiphernodeBond,
        uint8 expectedTicketDecimals,
        uint8 expectedCiphernodeBondDecimals,
        uint64 indexed configurationVersion
    );
    event BondOwnerSet(address indexed operator, address indexed bondOwner);
    event CommitteeObligationUpdated(
        uint256 indexed e3Id, address indexed registry, address indexed operator, bool active
    );
    event AdmissionStarted(address indexed operator, uint48 timepoint);
    event AdmissionPolicyUpdated(uint48 timepoint, AdmissionPolicy policy);

    error OnlyRegistry();

    constructor(uint256 price) Ownable(msg.sender) {
        setTicketPrice(price);
    }

    function setRegistry(TestnetRegistry next) external onlyOwner {
        registry = next;
    }

    /// Makes every operator inactive until it is refreshed.
    function setTicketPrice(uint256 price) public onlyOwner {
        ticketPrice = price;
        emit BondingAssetConfigUpdated(address(this), address(this), price, 0, 18, 18, ++priceVersion);
        eligibilityVersion.push(block.timestamp, eligibilityVersion.latest() + 1);
        emit EligibilityConfigurationVersionUpdated(eligibilityVersion.latest());
    }

    function setAdmissionPolicy(AdmissionPolicy calldata policy) external onlyOwner {
        policies.push(policy);
        policyNumber.push(block.timestamp, policies.length);
        emit AdmissionPolicyUpdated(uint48(block.timestamp), policy);
    }

    function register(address operator, address bondOwner, uint256 balance) external onlyOwner {
        if (operators[operator].bondOwner.length() == 0) known.push(operator);
        _setOwner(operator, bondOwner);
        _startAdmission(operator);
        registry.addCiphernode(operator);
        setBalance(operator, balance);
    }

    function deregister(address operator) external onlyOwner {
        registry.removeCiphernode(operator);
        setBalance(operator, 0);
    }

    function transferBond(address operator, address bondOwner) external onlyOwner {
        if (bondOwner != bondOwnerAt(operator, block.timestamp)) _startAdmission(operator);
        _setOwner(operator, bondOwner);
    }

    function setBalance(address operator, uint256 balance) public onlyOwner {
        (uint256 before,) = operators[operator].balance.push(block.timestamp, balance);
        emit TicketBalanceUpdated(operator, int256(balance) - int256(before), balance, "TESTNET");
        refresh(operator);
    }

    /// Activity is sampled here, and nowhere else.
    function refresh(address operator) public {
        bool active = registry.isEnabled(operator) && operators[operator].balance.latest() >= ticketPrice;
        if (active == isActive(operator)) return;
        operators[operator].activeVersion.push(block.timestamp, active ? eligibilityVersion.latest() : 0);
        emit OperatorActivationChanged(operator, active);
    }

    function setObligation(uint256 e3Id, address operator, bool active) external {
        require(msg.sender == address(registry), OnlyRegistry());
        emit CommitteeObligationUpdated(e3Id, msg.sender, operator, active);
    }

    function ticketToken() external view returns (address) {
        return address(this);
    }

    function getPastVotes(address operator, uint256 timepoint) external view returns (uint256) {
        return operators[operator].balance.upperLookup(timepoint);
    }

    function bondOwnerAt(address operator, uint256 timepoint) public view returns (address) {
        return address(uint160(operators[operator].bondOwner.upperLookup(timepoint)));
    }

    function isActive(address operator) public view returns (bool) {
        return _activeAt(operator, block.timestamp);
    }

    function eligibilityAt(address operator, uint256 timepoint)
        external
        view
        returns (bool active, uint256 activeOperatorCount)
    {
        for (uint256 i = 0; i < known.length; i++) {
            if (_activeAt(known[i], timepoint)) activeOperatorCount++;
        }
        active = isEligibleAt(operator, timepoint);
    }

    function isEligibleAt(address operator, uint256 timepoint) public view returns (bool) {
        return _activeAt(operator, timepoint) && _admittedAt(operator, timepoint);
    }

    /// Distinct owners of active, admitted operators.
    function committeeOwnerCapacity(uint256 timepoint) external view returns (uint256 count) {
        address[] memory owners = new address[](known.length);
        for (uint256 i = 0; i < known.length; i++) {
            if (!isEligibleAt(known[i], timepoint)) continue;
            owners[count] = bondOwnerAt(known[i], timepoint);
            uint256 first = 0;
            while (owners[first] != owners[count]) first++;
            if (first == count) count++;
        }
    }

    function _setOwner(address operator, address bondOwner) private {
        operators[operator].bondOwner.push(block.timestamp, uint160(bondOwner));
        emit BondOwnerSet(operator, bondOwner);
    }

    function _startAdmission(address operator) private {
        operators[operator].admissionStart.push(block.timestamp, block.timestamp);
        emit AdmissionStarted(operator, uint48(block.timestamp));
    }

    function _activeAt(address operator, uint256 timepoint) private view returns (bool) {
        uint256 version = operators[operator].activeVersion.upperLookup(timepoint);
        return version != 0 && version == eligibilityVersion.upperLookup(timepoint);
    }

    function _admittedAt(address operator, uint256 timepoint) private view returns (bool) {
        uint256 number = policyNumber.upperLookup(timepoint);
        if (number == 0) return true;
        AdmissionPolicy storage policy = policies[number - 1];
        if (policy.admissionsPaused && !_activeAt(operator, policy.pauseTimepoint)) return false;
        (uint256 edge, bool waits, uint256 wait) = policy.admissionsPaused
            ? (policy.pauseTimepoint, policy.pauseCooldownEnabled, policy.pauseCooldownDuration)
            : (timepoint, policy.cooldownEnabled, policy.cooldownDuration);
        uint256 since = operators[operator].admissionStart.upperLookup(timepoint);
        return since <= edge && (since == 0 || !waits || edge - since >= wait);
    }
}
