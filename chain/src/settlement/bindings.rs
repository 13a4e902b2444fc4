//! Bindings for CertificateVerifier and RewardVault, and their committed bytecode.

use alloy_sol_types::sol;

/// In hex, as `scripts/contracts.sh build` writes it.
pub mod bytecode {
    pub const CERTIFICATE_VERIFIER: &str =
        include_str!("../../contracts/bytecode/CertificateVerifier.hex").trim_ascii_end();
    pub const REWARD_VAULT: &str = include_str!("../../contracts/bytecode/RewardVault.hex").trim_ascii_end();
    /// The code at every vault's address.
    pub const DEPLOYED_REWARD_VAULT: &str =
        include_str!("../../contracts/bytecode/RewardVault.deployed.hex").trim_ascii_end();
}

sol! {
    #![sol(all_derives)]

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

    struct Member {
        uint256[4] blsKey;
        bytes32 ed25519Key;
    }

    struct Terms {
        address verifier;
        uint32 epochSecs;
        bytes32 projectId;
        address token;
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
        bool released;
        uint64 blockNumber;
        uint64 claimableAt;
        bytes32 root;
        uint256 unclaimed;
        uint256 developer;
        uint256 treasury;
    }

    contract CertificateVerifier {
        constructor(bytes32 network, uint64 setId, uint64 activeFrom, Member[] members);

        function verify(Certificate certificate) external view returns (bytes32 root);
        function remember(Certificate certificate) external;
        function verifyRemembered(bytes32 validatorsHash, Claim claim, bytes32[] proof) external view;
        function handOver(Certificate certificate, uint64 activeFrom, Member[] members) external;

        function networkId() external view returns (bytes32);
        function latestSetId() external view returns (uint64);
        function latestSetHash() external view returns (bytes32);
    }

    contract RewardVault {
        constructor(Terms terms);

        function settle(bytes receipt, Certificate certificate) external;
        function veto(uint64 epoch) external;
        function claim(uint64 epoch, address miner, uint256 amount, bytes32[] proof) external;
        function release(uint64 epoch) external;

        function terms() external view returns (Terms);
        function unreserved() external view returns (uint256);
        function settlements(uint64 epoch) external view returns (Settlement);
        function isClaimed(uint64 epoch, address miner) external view returns (bool);
    }
}
