# The windows on which the expected error, the bounds and the verdict were tuned.
# The keys are the fields of `Window`, and of `Simulation` or `Record`.
clean:
  burgers: {law: u_t = -u*u_x + 0.04*u_xx, start: "0.5*waves(1, 3)", dt: 0.05, points: [192]}
  kdv:
    {law: u_t = -6*u*u_x - u_xxx, start: "0.25*waves(2, 5)", dt: 0.2, length: 40, substeps: 100}
  allen_cahn:
    {law: u_t = 0.01*u_xx + u - u^3, start: 0.3*cos(x) + 0.2*cos(2.5*x) - 0.1*cos(4*x), dt: 0.1,
     ends: [free], stored: centres, single: true}
  sine_gordon:
    {law: u_tt = u_xx - sin(u), start: "1.5*waves(3, 4); 0", dt: 0.3, length: 40, points: [192]}
  schrodinger:
    {law: a_t = -0.5*b_xx - (a^2 + b^2)*b; b_t = 0.5*a_xx + (a^2 + b^2)*a,
     start: "0.5*waves(4, 3); 0.5*waves(5, 3)", dt: 0.08, length: 24, substeps: 40}
  reaction_2d:
    {law: u_t = 0.05*(u_xx + u_yy) + u - u^3 - v; v_t = 0.1*(v_xx + v_yy) + 0.5*u - 0.3*v,
     start: "0.5*waves(6, 2); 0.3*waves(7, 2)", dt: 0.1, points: [40, 40], substeps: 4}
  vorticity:
    {law: w_t = invlap(w)_y*w_x - invlap(w)_x*w_y + 0.03*(w_xx + w_yy), start: "waves(8, 3)",
     dt: 0.15, points: [48, 48], substeps: 4}
noisy:
  noisy_burgers:
    {law: u_t = -u*u_x + 0.06*u_xx, start: "0.6*waves(9, 3)", dt: 0.05, noise: 0.01}
  noisy_kdv:
    {law: u_t = -u*u_x - 0.5*u_xxx, start: "0.7*waves(10, 4)", dt: 0.25, length: 30, substeps: 60,
     noise: 0.001}
  long_noisy_heat:
    {law: u_t = 0.02*u_xx - 0.3*u_x, start: "waves(11, 6)", dt: 0.04, substeps: 1, noise: 0.05,
     context: 120}
  noisy_wave:
    {law: u_tt = 1.5*u_xx - 0.2*u_t, start: "waves(12, 4); waves(13, 3)", dt: 0.08, noise: 0.005}
  noisy_fisher:
    {law: u_t = 0.05*u_xx + 2*u - 2*u^2, start: 0.15 + 0.08*cos(x) + 0.06*cos(3.5*x), dt: 0.06,
     ends: [free], stored: both, noise: 0.03}
  noisy_transport_2d:
    {law: u_t = -0.8*u_x + 0.4*u_y + 0.03*(u_xx + u_yy), start: "waves(14, 4)", dt: 0.1,
     points: [32, 32], substeps: 1, noise: 0.02}
  long_noisy_oscillator:
    {law: u_t = 0.02*u_xx + u - u^3 - v; v_t = 0.8*u - 0.2*v,
     start: "0.6*waves(15, 2); 0.4*waves(16, 2)", dt: 0.2, points: [96], noise: 0.01, context: 48}
chaotic:
  flame:
    {law: u_t = -u*u_x - u_xx - u_xxxx, start: "random(17, 6)", dt: 1, length: 60, skip: 40}
  distant_flame:
    {law: u_t = -u*u_x - u_xx - u_xxxx, start: "random(18, 6)", dt: 3, length: 50, skip: 20,
     substeps: 60, single: true}
  noisy_flame:
    {law: u_t = -u*u_x - u_xx - u_xxxx, start: "random(19, 6)", dt: 1.5, length: 70, skip: 40,
     substeps: 30, noise: 0.01, context: 40}
  defects:
    {law: a_t = a + a_xx - 1.5*b_xx - (a^2 + b^2)*(a + 1.5*b);
       b_t = b + b_xx + 1.5*a_xx - (a^2 + b^2)*(b - 1.5*a),
     start: "0.5*random(20, 6); 0.5*random(21, 6)", dt: 0.5, length: 60, skip: 30, substeps: 40,
     noise: 0.001}
  coarse_flame:
    {law: u_t = -u*u_x - u_xx - u_xxxx, start: "random(22, 8)", dt: 2, length: 80, skip: 30,
     points: [64], finer: 3, substeps: 40}
  kolmogorov:
    {law: w_t = invlap(w)_y*w_x - invlap(w)_x*w_y + 0.03*(w_xx + w_yy) - 0.1*w - 4*cos(4*y),
     start: "3*waves(23, 4)", dt: 0.4, points: [48, 48], skip: 30, substeps: 16}
shocked:
  thin_shocks:
    {law: u_t = -u*u_x + 0.004*u_xx, start: "0.3 + 0.5*waves(24, 2)", dt: 0.05, skip: 25, finer: 16,
     substeps: 60}
  thin_shock_ahead:
    {law: u_t = -u*u_x + 0.005*u_xx, start: 0.2 + 0.8*sin(x) + 0.1*cos(2*x), dt: 0.05, finer: 16,
     substeps: 60}
  jam_ahead:
    {law: rho_t = -(rho*(1 - rho))_x, start: "0.4 + 0.12*waves(25, 2)", dt: 0.09, finer: 16,
     stored: centres, riemann_solver: traffic_1D, constants: {umax: 1, efix: true}}
  bores:
    {law: h_t = -m_x; m_t = -(m^2/h + 0.5*h^2)_x, start: "1 + 0.25*waves(26, 2); 0.2*waves(27, 2)",
     dt: 0.08, skip: 25, points: [192], finer: 8, stored: centres,
     riemann_solver: shallow_roe_with_efix_1D, constants: {grav: 1}}
  gas_ahead:
    {law: rho_t = -m_x; m_t = -(0.8*m^2/rho + 0.4*e)_x; e_t = -(1.4*e*m/rho - 0.2*m^3/rho^2)_x,
     start: "1 + 0.2*waves(28, 2); 0.25*waves(29, 2); 2.5 + 0.5*waves(30, 2)", dt: 0.06,
     points: [192], finer: 8, stored: centres, riemann_solver: euler_with_efix_1D,
     constants: {gamma: 1.4}}
  noisy_shocks:
    {law: u_t = -u*u_x, start: "0.5 + 0.4*waves(31, 3)", dt: 0.06, skip: 20, finer: 16, noise: 0.01,
     stored: centres, riemann_solver: burgers_1D, constants: {efix: true}}
outside:
  long_waves:
    {law: u_t = -smoothed(u + 0.5*u^2)_x, start: "0.5*waves(32, 8)", dt: 0.35, length: 60}
  saturating_growth:
    {law: u_t = 0.02*u_xx + 2*u/(1 + 4*u^2) - 0.6*u, start: "0.6*waves(33, 4)", dt: 0.1}
  fractional_burgers:
    {law: u_t = -u*u_x - 0.3*halflap(u), start: "0.3*waves(34, 3)", dt: 0.08, points: [192]}
  hidden_predator:
    {law: u_t = 0.02*u_xx + u - u*v; v_t = 0.05*v_xx + u*v - v, hidden: [v],
     start: "1 + 0.3*waves(35, 3); 1 + 0.3*waves(36, 3)", dt: 0.2}
  chirp:
    {law: u_t = 0.05*u_xx - u*u_x + sin(s^2)*cos(2*x + s); s_t = 1, hidden: [s],
     start: "0.4*waves(37, 2); 0", dt: 0.08}
  curve_shortening:
    {law: u_t = 0.1*u_xx/(1 + u_x^2), start: "0.6*waves(38, 4)", dt: 0.06, points: [192],
     substeps: 40, context: 40}
edge:
  fixed_string:
    {law: u_tt = u_xx, start: exp(-((x - 0.45)/0.035)^2); 0, dt: 0.018, length: 1, points: [200],
     ends: [fixed], stored: both}
  free_string:
    {law: u_tt = 4*u_xx, start: exp(-((x - 5.5)/0.4)^2); 0, dt: 0.09, length: 10, points: [160],
     ends: [free], stored: centres, origin: -5}
  pulse_leaves:
    {law: u_t = -u_x + 0.002*u_xx, start: exp(-((x - 1.4)/0.2)^2), dt: 0.07, length: 4,
     points: [160], ends: [open], stored: both, substeps: 1}
  pulse_returns:
    {law: u_t = -u_x + 0.003*u_xx, start: exp(-((x - 2)/0.3)^2), dt: 0.12, substeps: 1}
  front_at_wall:
    {law: u_t = 0.01*u_xx + 4*u*(1 - u)*(u - 0.2), start: exp(-((x - 2.2)/0.35)^4), dt: 0.45,
     length: 4, points: [160], ends: [free], stored: centres, substeps: 30}
  soliton_returns:
    {law: u_t = -6*u*u_x - u_xxx, start: 1.5*sech(0.8*(x - 22))^2, dt: 0.25, length: 50,
     points: [256], origin: -25, substeps: 300, stored: both, single: true}
  ripple_at_rim:
    {law: u_tt = u_xx + u_yy, start: exp(-((x - 0.5)^2 + (y - 0.48)^2)/0.07^2); 0, dt: 0.014,
     length: 1, points: [47, 47], ends: [fixed], stored: both, substeps: 4}
  organ_pipe:
    {law: p_t = -u_x; u_t = -p_x, start: exp(-((x - 0.9)/0.07)^2); 0.4*exp(-((x - 0.9)/0.07)^2),
     dt: 0.03, length: 2, points: [200], ends: [free, fixed], stored: both, origin: -1}
  blob_leaves_2d:
    {law: c_t = -c_x - 0.4*c_y + 0.002*(c_xx + c_yy), start: exp(-((x - 1.3)^2 + (y - 1.7)^2)/0.3^2),
     dt: 0.07, length: 4, points: [44, 44], ends: [open], stored: centres, substeps: 1}
real:
  pacific: {record: ostia, region: {longitude: [190, 334, 3]}, context: 20}
  atlantic: {record: ostia, region: {longitude: [340, 432, 2]}, skip: 3}
  a1b_short: {record: a1b, region: {latitude: [0, 37, 2], longitude: [0, 49, 2]}, skip: 30}
  a1b_long: {record: a1b, region: {latitude: [5, 30], longitude: [15, 45]}, skip: 80, context: 120}
  seattle_spring: {record: seattle_hours, skip: 90}
  seattle_rain: {record: seattle_rain, context: 110}
