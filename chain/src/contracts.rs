//! Bindings for the Solidity in `contracts/`, and its committed bytecode.

#![allow(clippy::too_many_arguments, reason = "the generated constructors follow the Solidity")]

use alloy_sol_types::sol;

/// Creation code in hex, as `scripts/contracts.sh build` writes it.
pub mod bytecode {
    pub const NECTA_TOKEN: &str = include_str!("../contracts/bytecode/NectaToken.hex").trim_ascii_end();
    pub const PROJECT_REGISTRY: &str = include_str!("../contracts/bytecode/ProjectRegistry.hex").trim_ascii_end();
    pub const STAKING: &str = include_str!("../contracts/bytecode/Staking.hex").trim_ascii_end();
    pub const VALIDATOR_REGISTRY: &str = include_str!("../contracts/bytecode/ValidatorRegistry.hex").trim_ascii_end();
}

sol! {
    #![sol(all_derives)]

    contract NectaToken {
        constructor(address minter);

        function mint(address to, uint256 amount) external;
        function transfer(address to, uint256 value) external returns (bool);
        function owner() external view returns (address);
        function approve(address spender, uint256 value) external returns (bool);
        function permit(address owner, address spender, uint256 value, uint256 deadline, uint8 v, bytes32 r, bytes32 s)
            external;
        function balanceOf(address account) external view returns (uint256);
        function nonces(address owner) external view returns (uint256);
    }

    contract ProjectRegistry {
        struct Version {
            bytes32 consensusHash;
            bytes32 manifestHash;
            uint256 minCollateral;
            uint32 disputeWindowSecs;
        }

        event VersionPublished(uint64 seq, bytes32 indexed projectId, address indexed developer, uint32 epochSecs,
            uint32 version, bytes32 consensusHash, bytes32 manifestHash, uint64 effectiveEpoch);

        function register(string slug, uint32 epochSecs, Version first) external returns (bytes32 projectId);
        function publishVersion(bytes32 projectId, uint32 version, Version next) external;
        function consensusHashAt(bytes32 projectId, uint48 epoch) external view returns (bytes32);
        function termsOf(bytes32 projectId) external view returns (uint256 minCollateral, uint32 disputeWindowSecs);
    }

    contract Staking {
        struct Authorization {
            address owner;
            uint256 deadline;
            bytes signature;
        }

        struct Permit {
            uint256 deadline;
            uint8 v;
            bytes32 r;
            bytes32 s;
        }

        event Bonded(uint64 seq, bytes32 indexed subscriptionId, bytes32 indexed projectId, address indexed owner,
            bytes32 nodeKey, uint256 amount, uint256 collateral);
        event PayoutSet(uint64 seq, bytes32 indexed subscriptionId, address payout);
        event UnbondStarted(uint64 seq, bytes32 indexed subscriptionId, uint64 releaseAt);
        event Withdrawn(uint64 seq, bytes32 indexed subscriptionId, uint256 amount);
        event SlashProposed(uint64 seq, bytes32 indexed subscriptionId, bytes32 indexed evidenceHash, uint256 amount,
            uint64 executableAt);
        event SlashCancelled(uint64 seq, bytes32 indexed subscriptionId, bytes32 indexed evidenceHash);
        event Slashed(uint64 seq, bytes32 indexed subscriptionId, bytes32 indexed evidenceHash, uint256 amount,
            uint256 collateral, bool jailed);
        event Unjailed(uint64 seq, bytes32 indexed subscriptionId);

        constructor(address token, address registry, address treasury, address admin);

        function bond(bytes32 projectId, bytes32 nodeKey, uint256 amount) external;
        function setPayout(bytes32 subscriptionId, address payout) external;
        function unbond(bytes32 subscriptionId) external;
        function withdraw(bytes32 subscriptionId) external;

        function bondBySig(bytes32 projectId, bytes32 nodeKey, uint256 amount, Authorization by, Permit permit) external;
        function setPayoutBySig(bytes32 subscriptionId, address payout, Authorization by) external;
        function unbondBySig(bytes32 subscriptionId, Authorization by) external;
        function withdrawBySig(bytes32 subscriptionId, Authorization by) external;

        function proposeSlash(bytes32 subscriptionId, bytes32 evidenceHash, uint16 shareBp) external;
        function grantRole(bytes32 role, address account) external;
        function renounceRole(bytes32 role, address account) external;
        function cancelSlash(bytes32 evidenceHash) external;
        function executeSlash(bytes32 evidenceHash) external;

        function nonces(address owner) external view returns (uint256);
        function hasRole(bytes32 role, address account) external view returns (bool);
        function token() external view returns (address);
        function registry() external view returns (address);
        function treasury() external view returns (address);
        function subscriptions(bytes32 subscriptionId) external view returns (address owner, uint64 releaseAt,
            bool jailed, address payout, uint64 pendingSlashes, bytes32 projectId, uint256 collateral);
        function slashes(bytes32 evidenceHash) external view returns (bytes32 subscriptionId, uint256 amount,
            uint64 executableAt, bool pending);
    }

    /// What Staking and ProjectRegistry have in common.
    interface CountedEvents {
        function eventCount() external view returns (uint64);
    }

    /// The sets that a CertificateVerifier holds.
    interface VerifiedSets {
        function sets(bytes32 validatorsHash) external view returns (address keys, uint32 size, uint64 activeFrom,
            uint64 retiredAt);
    }

    contract ValidatorRegistry {
        struct Member {
            bytes blsPublicKey;
            bytes proofOfPossession;
            bytes32 ed25519PublicKey;
        }

        constructor(address announcer);

        function announce(uint64 setId, uint64 activeFrom, Member[] members) external;
        function owner() external view returns (address);
        function latestSetId() external view returns (uint64);
        function validatorSet(uint64 setId) external view returns (uint64 activeFrom, Member[] members);
    }
}
