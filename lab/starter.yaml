# yaml-language-server: $schema=lab.schema.json
# Two benches, both simulated. To move one to hardware, replace `sim` by each of its instruments' addresses.
version: 1
data_dir: lightloop-data  # runs and calibrations, relative to this file

instruments:  # Delete a bench that you do not have, with its instruments. docs/lab-yaml.md lists every key.
  radar_awg:
    driver: m8195a
    address: sim  # TCPIP0::awg-pc::hislip0::INSTR
  scope:
    driver: infiniium
    address: sim  # TCPIP0::scope::hislip0::INSTR
  evs:
    driver: evs
    address: sim  # COM3
    gain: 4  # of the amplifiers after the DACs
    load_ohms: 1000
    max_volts: 9
    max_total_mw: 800
    slew_v_per_s: 50
  radar_osa:
    driver: aq6370
    address: sim  # TCPIP0::osa::10001::SOCKET
  delay_0:
    driver: manual_delay  # the operator turns it, so it has no address
    travel_ps: 560
  delay_1:
    driver: mdl002
    address: sim  # COM4
    travel_ps: 560
  delay_2:
    driver: mdl002
    address: sim  # COM5
    travel_ps: 560

  frequency_awg:
    driver: m8194a
    address: sim  # TCPIP0::awg-pc::hislip1::INSTR
  filter_0:
    driver: waveshaper
    address: sim  # http://ws000001.local
  filter_1:
    driver: waveshaper
    address: sim  # http://ws000002.local
  frequency_osa:
    driver: waveanalyzer
    address: sim  # http://wa000001.local

# Ring banks as a convolution engine. Banks, rings, inputs and layers are counted from 0.
radar:
  awg: radar_awg
  scope: scope
  evs: evs
  osa: radar_osa
  chip:
    name: chip-1  # change it when you swap chips: a calibration belongs to one name
    fsr_nm: 10
    nm_per_mw: 0.2  # roughly; calibration measures each ring's own
    settle_s: 0.1  # wait after the heaters change
  channels_nm: [1548.8, 1550.8, 1552.8, 1554.8]
  inputs:  # the wavelengths that carry a signal, in the order of the antenna pairs
    - {wavelength_nm: 1550.8, awg_channel: 1}
    - {wavelength_nm: 1552.8, awg_channel: 2}
  banks:  # one for each tap; evs_outputs heat its rings, in their order along the bus
    - {evs_outputs: [0, 1, 2, 3], delay_line: delay_0, fixed_delay_ps: 0}
    - {evs_outputs: [4, 5, 6, 7], delay_line: delay_1, fixed_delay_ps: 200}
    - {evs_outputs: [8, 9, 10, 11], delay_line: delay_2, fixed_delay_ps: 400}
  layers:  # deeper layers repeat the last entry; sideband_ghz 0 means intensity modulation
    - {tap_spacing_ps: 200, sideband_ghz: 10}
    - {tap_spacing_ps: 400, sideband_ghz: 0}
  wiring_states:  # what the AWG may put out in each; in the state `spectrum` it is off
    antennas: {max_vpp: 0.3}  # into the power amplifier
    playback: {max_vpp: 0.9}  # into the modulators
  playback_vpp: 0.8
  pulse: {awg_channel: 1, centre_ghz: 10, bandwidth_ghz: 4, amplitude_vpp: 0.25}
  capture:
    channel: 1
    trigger: AUX  # from the AWG's channel 3
    trigger_level_v: 0
    range_v: [-0.02, 0.18]
    averages: 16

# Frequency modes through filters and phase modulators.
frequency:
  awg: frequency_awg
  osa: frequency_osa
  spacing_ghz: 34
  inputs_thz: [193.449, 193.483, 193.517, 193.551]  # one mode for each feature
  classes_thz: [193.449, 193.517, 193.483]  # Iris: setosa, versicolor, virginica
  reference: {awg_channel: 1, frequency_ghz: 1, amplitude_vpp: 0.5}  # the laser locks to it, so it stays on
  layers:
    - {filter: filter_0, passband_ghz: 12, awg_channel: 2, drive_vpp: 0.5}
    - {filter: filter_1, passband_ghz: 24, awg_channel: 3, drive_vpp: 0.5}
  max_vpp: 0.6

# The twins are the reference benches. To make them more like yours, see docs/twins.md:
# simulation:
#   radar: {q: [6000, 12000]}
#   latencies: {operator_s: 60}
