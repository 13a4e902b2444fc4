// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity 0.8.39;

import {Ownable} from "@openzeppelin/contracts/access/Ownable.sol";
import {ERC20} from "@openzeppelin/contracts/token/ERC20/ERC20.sol";
import {ERC20Permit} from "@openzeppelin/contracts/token/ERC20/extensions/ERC20Permit.sol";

/// The collateral of a test network: 18 decimals, EIP-2612 permits, minted at its owner's will.
contract NectaToken is ERC20Permit, Ownable {
    string private constant NAME = "NECTA (testnet)";

    constructor(address minter) ERC20(NAME, "NECTA") ERC20Permit(NAME) Ownable(minter) {}

    function mint(address to, uint256 amount) external onlyOwner {
        _mint(to, amount);
    }
}
