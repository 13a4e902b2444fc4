//! Bindings for what the `Testnet*.sol` contracts have beyond Interfold's [`calls`](super::calls), and their bytecode.

use alloy_sol_types::sol;

pub(super) const BONDING: &str = include_str!("../../contracts/bytecode/TestnetBonding.hex").trim_ascii_end();
pub(super) const INTERFOLD: &str = include_str!("../../contracts/bytecode/TestnetInterfold.hex").trim_ascii_end();
pub(super) const RANDOMNESS: &str = include_str!("../../contracts/bytecode/TestnetRandomness.hex").trim_ascii_end();
pub(super) const REGISTRY: &str = include_str!("../../contracts/bytecode/TestnetRegistry.hex").trim_ascii_end();

sol! {
    #![sol(all_derives)]

    contract TestnetInterfold {
        constructor(address registry, uint256 dkgWindow);

        function setThresholds(uint8 size, uint32[2] threshold) external;
        function request(uint8 committeeSize) external;
        function cancelE3(uint256 e3Id) external;
        function publishPublicKey(uint256 e3Id) external;
        function publishCiphertext(uint256 e3Id) external;
        function publishPlaintext(uint256 e3Id) external;
        function nextE3Id() external view returns (uint256);
        function publisherOf(uint256 e3Id, uint8 stage) external view returns (address);
    }

    contract TestnetRegistry {
        constructor(address bonding, address provider, uint64 window, uint64 timeout);

        function setInterfold(address next) external;
        function setTimes(uint64 window, uint64 timeout) external;
        function setRandomnessProvider(address provider) external;
        function setDrillSeatsALoser(bool on) external;
        function expel(uint256 e3Id, address node, bytes32 reason) external;
        function randomnessProvider() external view returns (address);
    }

    contract TestnetBonding {
        struct AdmissionPolicy {
            bool cooldownEnabled;
            bool admissionsPaused;
            uint48 cooldownDuration;
            uint48 pauseTimepoint;
            bool pauseCooldownEnabled;
            uint48 pauseCooldownDuration;
        }

        constructor(uint256 price);

        function setRegistry(address next) external;
        function setTicketPrice(uint256 price) external;
        function setAdmissionPolicy(AdmissionPolicy policy) external;
        function register(address operator, address bondOwner, uint256 balance) external;
        function deregister(address operator) external;
        function transferBond(address operator, address bondOwner) external;
        function setBalance(address operator, uint256 balance) external;
        function refresh(address operator) external;
    }

    contract TestnetRandomness {
        function fulfill(uint256 e3Id, uint256 randomWord) external;
    }
}
