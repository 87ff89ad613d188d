version: 1
data_dir: lightloop-data
instruments:
  radar_awg:
    driver: m8195a
    address: sim
  scope:
    driver: infiniium
    address: sim
  evs:
    driver: evs
    address: sim
    gain: 4
    load_ohms: 1000
    max_volts: 9
    max_total_mw: 160
    slew_v_per_s: 50
  radar_osa:
    driver: aq6370
    address: sim
  delay_0:
    driver: manual_delay
    travel_ps: 560
  delay_1:
    driver: manual_delay
    travel_ps: 560
radar:
  awg: radar_awg
  scope: scope
  evs: evs
  osa: radar_osa
  chip:
    name: chip-1
    fsr_nm: 10
    nm_per_mw: 0.2
    settle_s: 0.1
  channels_nm:
  - 1548
  inputs:
  - wavelength_nm: 1548
    awg_channel: 1
  banks:
  - evs_outputs:
    - 0
    delay_line: delay_0
    fixed_delay_ps: 0
  - evs_outputs:
    - 1
    delay_line: delay_1
    fixed_delay_ps: 200
  layers:
  - tap_spacing_ps: 200
    sideband_ghz: 10
  wiring_states:
    antennas:
      max_vpp: 0.3
    playback:
      max_vpp: 0.9
  playback_vpp: 0.8
  pulse:
    awg_channel: 1
    centre_ghz: 10
    bandwidth_ghz: 4
    amplitude_vpp: 0.25
  capture:
    channel: 1
    trigger: AUX
    trigger_level_v: 0
    range_v:
    - -0.02
    - 0.18
    averages: 16
